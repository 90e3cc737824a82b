from handloom.cli import main

main()
