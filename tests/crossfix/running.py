from click.testing import CliRunner

from crossfix.cli import main


def run(*args, status=0):
    done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done
