"""Every metric, in the order that reports show them."""

from dnmetis_orch.metrics.classification import Classification
from dnmetis_orch.metrics.detection import Detection
from dnmetis_orch.metrics.reference import ReferenceAgreement
from dnmetis_orch.metrics.segmentation import Segmentation
from dnmetis_orch.metrics.speech import Speech
from dnmetis_orch.metrics.user import OwnMetric

METRICS = (
    Classification,
    Detection,
    Segmentation,
    Speech,
    ReferenceAgreement,
    OwnMetric,
)
