from click.testing import CliRunner

from crossfix.cli import main


def run(*args, status=0):
    done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert status in (None, done.exit_code), done.output
    return done
