from streamfim.cli.main import main

main()
