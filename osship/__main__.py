from osship.cli import main

main(prog_name="osship")
