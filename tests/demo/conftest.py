from contextlib import ExitStack

import anthropic
import pytest

from kiosk_tui.demo.server import MessagesServer
from tests.demo.parts import Api


@pytest.fixture(scope="session")
def http():
    with anthropic.DefaultHttpxClient(trust_env=False) as client:
        yield client


@pytest.fixture
def serve(http):
    with ExitStack() as stack:
        yield lambda script=(), **options: Api(stack.enter_context(MessagesServer(script, **options)), http)


@pytest.fixture
def api(serve):
    return serve()
