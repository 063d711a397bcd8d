from unpend.cli.main import main

main()
