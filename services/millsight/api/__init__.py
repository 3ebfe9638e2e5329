"""The Python API. Everything else in the package may change between releases."""

from millsight.api.functions import PictureSource, detect, find_fault, identify, measure
from millsight.config.calibration import Calibration
from millsight.detector.finder import Detector
from millsight.errors import InputError
from millsight.events.alerts import Alert, Verdict
from millsight.events.doubts import Doubt
from millsight.events.frames import Ellipse, FrameResult, SeenEnd
from millsight.events.loads import Load
from millsight.events.logs import Candidate, Decision, Log
from millsight.events.manifests import Manifest
from millsight.species.model import Identification, SpeciesModel
from millsight.vision.log_ends import LogEnds

__all__ = [
    "Alert",
    "Calibration",
    "Candidate",
    "Decision",
    "Detector",
    "Doubt",
    "Ellipse",
    "FrameResult",
    "Identification",
    "InputError",
    "Load",
    "Log",
    "LogEnds",
    "Manifest",
    "PictureSource",
    "SeenEnd",
    "SpeciesModel",
    "Verdict",
    "detect",
    "find_fault",
    "identify",
    "measure",
]
