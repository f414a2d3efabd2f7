"""Every metric, in the order that reports show them."""

from dnmetis_orch.metrics.classification import Classification
from dnmetis_orch.metrics.reference import ReferenceAgreement
from dnmetis_orch.metrics.user import OwnMetric

METRICS = (
    Classification,
    ReferenceAgreement,
    OwnMetric,
)
