"""The ordering service of a crêpe kiosk."""
