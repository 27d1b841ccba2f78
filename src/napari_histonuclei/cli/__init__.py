"""The histonuclei command. Subcommands import their work late, so that --help is quick."""
