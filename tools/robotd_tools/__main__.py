from robotd_tools.cli import main

main()
