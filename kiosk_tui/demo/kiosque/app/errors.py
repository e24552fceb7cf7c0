"""What can go wrong. Each message is fit to show to a customer."""

from http import HTTPStatus


class KiosqueError(Exception):
    status = HTTPStatus.BAD_REQUEST


class NotFound(KiosqueError):
    status = HTTPStatus.NOT_FOUND


class OutOfStock(KiosqueError):
    status = HTTPStatus.CONFLICT


class WrongStatus(KiosqueError):
    status = HTTPStatus.CONFLICT


class CardDeclined(KiosqueError):
    status = HTTPStatus.PAYMENT_REQUIRED
