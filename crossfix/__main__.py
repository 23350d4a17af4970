from crossfix.cli import main

main(prog_name="crossfix")
