from cholkit.cli import main

main(prog_name="cholkit")
