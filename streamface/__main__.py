from streamface.cli import main

main()
