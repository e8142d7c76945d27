from pagestream.cli.main import main

main()
