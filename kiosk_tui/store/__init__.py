"""What Kiosk keeps on disk."""
