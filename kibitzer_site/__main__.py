from kibitzer_site.cli import main

main(prog_name="kibitzer")
