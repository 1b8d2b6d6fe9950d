from prognoval.cli.main import main

main()
