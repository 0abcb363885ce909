"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import os
import signal
import sys
from pathlib import Path

import click

from forecase.cli.config import origin, read_config
from forecase.cli.console import printable, say, set_up_logging
from forecase.cli.offline_commands.branches import branches
from forecase.cli.offline_commands.cluster import cluster
from forecase.cli.offline_commands.desk import cases, report
from forecase.cli.offline_commands.init import init
from forecase.cli.offline_commands.inspect import inspect
from forecase.cli.offline_commands.models import models
from forecase.cli.offline_commands.predict import predict
from forecase.cli.offline_commands.retrain import retrain
from forecase.cli.offline_commands.simulate import simulate
from forecase.cli.offline_commands.train import train
from forecase.cli.root import Root, discard_output
from forecase.cli.stream_commands.demo import demo
from forecase.cli.stream_commands.doctor import doctor
from forecase.cli.stream_commands.erase import erase
from forecase.cli.stream_commands.evaluate import evaluate
from forecase.cli.stream_commands.forward import forward
from forecase.cli.stream_commands.receive import receive
from forecase.cli.stream_commands.replay import replay
from forecase.cli.stream_commands.seed import seed
from forecase.cli.stream_commands.serving import archive, serve
from forecase.cli.stream_commands.sync import sync
from forecase.cli.stream_commands.tail import tail
from forecase.errors import ForecaseError
from forecase.memory import tune_for_batches

COMMANDS = [
    demo,
    init,
    inspect,
    cluster,
    train,
    report,
    cases,
    predict,
    branches,
    serve,
    sync,
    receive,
    seed,
    doctor,
    replay,
    tail,
    archive,
    forward,
    erase,
    retrain,
    evaluate,
    models,
    simulate,
]


@click.group(
    cls=Root,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="forecase")
@click.pass_context
def forecase(context: click.Context) -> None:
    """Predict what each running case does next, and whether it will miss its deadline.

    Each option is also a FORECASE_* variable and a key in forecase.toml.

    Example: forecase demo
    """
    context.default_map = read_config(forecase)


def main() -> None:
    tune_for_batches()
    set_up_logging()
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115  (None if it is closed)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        code = forecase(prog_name="forecase", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        code = 0
    except click.UsageError as error:
        code = _refuse(_usage_message(error))
    except ForecaseError as error:
        code = _refuse(str(error))
    except (click.Abort, KeyboardInterrupt):
        code = 128 + signal.SIGINT
    except OSError as error:
        if error.filename is None:
            discard_output()
        where, why = error.filename or "Output", error.strerror or error
        code = _refuse(f"{where}: {why}. Check the path and the disk.")
    sys.exit(code)


def _usage_message(error: click.UsageError) -> str:
    context = error.ctx
    if context and isinstance(error, click.BadParameter) and isinstance(error.param, click.Option):
        error.param_hint = origin(context, error.param)
    message = error.format_message().strip()
    command = context.command_path if context else "forecase"
    return f"{message}{'.' * (message[-1] not in '.?')} See `{command} --help`."


def _refuse(message: str) -> int:
    say(printable(f"forecase: {message}"))
    return 2
