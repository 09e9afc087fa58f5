"""The commands, gathered."""

from cyclopts import App, Parameter

from bestwhere.cli.apply import apply
from bestwhere.cli.compare import compare
from bestwhere.cli.distributions import fit, splice

app = App(
    name="bestwhere",
    help="Which of my models is best, where, and how sure can I be?",
    help_format="markdown",
    default_parameter=Parameter(negative=(), show_default=False),
)
app.command(compare, sort_key=1)
app.command(apply, sort_key=2)
app.command(fit, sort_key=3)
app.command(splice, sort_key=4)
