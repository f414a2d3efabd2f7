from dnmetis_orch.cli import main

main()
