from kiosk_tui.cli import main

main()
