from torch_nary.cli import main

main()
