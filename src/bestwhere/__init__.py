"""Which of my models is best, where, and how sure can I be?"""

import lazy_loader

__version__ = "0.1.0"

# Loaded on first use, so that a call pays only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
