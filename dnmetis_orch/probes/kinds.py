"""Every probe, in the order that they run."""

from dnmetis_orch.probes.accuracy import Accuracy
from dnmetis_orch.probes.execute import Execute
from dnmetis_orch.probes.fixed_rate import FixedRate
from dnmetis_orch.probes.latency import Latency
from dnmetis_orch.probes.profile import Profile
from dnmetis_orch.probes.rate_search import RateSearch
from dnmetis_orch.probes.throughput import Throughput

PROBES = (
    Accuracy,
    Execute,
    Latency,
    Throughput,
    FixedRate,
    RateSearch,
    Profile,
)
