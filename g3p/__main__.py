from g3p.cli.main import main

if __name__ == "__main__":
    main(prog_name="g3p")
