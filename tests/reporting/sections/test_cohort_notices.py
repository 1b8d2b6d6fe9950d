from typing import get_args

from prognoval.core.notices import CohortNotice
from prognoval.reporting.sections.cohort_notices import build_notice_finding


def test_every_type_of_notice_has_a_finding():
    assert set(build_notice_finding.registry) - {object} == set(get_args(CohortNotice.__value__))
