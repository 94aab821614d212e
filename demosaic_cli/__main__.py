from demosaic_cli.cli import main

main()
