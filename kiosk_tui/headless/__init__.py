"""The front end for `kiosk -p`."""
