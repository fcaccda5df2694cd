"""Numbers, dates and times as people write them, and the coordinates that they stand for."""

from torch_nary.data.values.form import KINDS, Form, detect_form

__all__ = ["KINDS", "Form", "detect_form"]
