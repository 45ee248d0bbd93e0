from artstvg_cli.cli import main

main()
