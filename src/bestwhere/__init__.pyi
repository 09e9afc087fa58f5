# The public names. `__init__.py` reads this list, and so do editors and type checkers.
from .comparison.applying.apply import apply as apply
from .comparison.compare import compare as compare
from .comparison.moma import MoMa as MoMa
from .comparison.partitions import RegionTree as RegionTree
from .comparison.result import Comparison as Comparison
from .comparison.saved import load as load
from .comparison.sets import confidence_set as confidence_set
from .comparison.vuong import vuong_set as vuong_set
from .confidence.result import ConfidenceSet as ConfidenceSet
from .distributions.families.foreign import OwnFamily as OwnFamily
from .distributions.fitting import fit as fit
from .distributions.selection.compare import compare_distributions as compare_distributions
from .distributions.splice.splicing import splice as splice
from .errors import InputError as InputError
from .estimators.classifier import MoMClassifier as MoMClassifier
from .estimators.regressor import MoMRegressor as MoMRegressor
from .tables.files import read_table as read_table

__version__: str
