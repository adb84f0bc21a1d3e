"""The sections of one run's report, in order. A section with nothing to show returns None."""

from collections.abc import Callable
from typing import TypeAlias

from fedload_lab.report.parts import Section
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.answer import answer_section
from fedload_lab.report.sections.attendance import attendance_section
from fedload_lab.report.sections.clients import clients_section
from fedload_lab.report.sections.clusters import clusters_section
from fedload_lab.report.sections.cold_start import cold_start_section
from fedload_lab.report.sections.convergence import convergence_section
from fedload_lab.report.sections.feeders import feeders_section
from fedload_lab.report.sections.fleet_answer import fleet_answer_section
from fedload_lab.report.sections.for_use import for_use_section
from fedload_lab.report.sections.own_numbers import own_numbers_section
from fedload_lab.report.sections.privacy import privacy_section
from fedload_lab.report.sections.settings import settings_section
from fedload_lab.report.sections.summed_load import summed_load_section
from fedload_lab.report.sections.traffic import traffic_section
from fedload_lab.report.sections.week import week_section

Sections: TypeAlias = list[Callable[[RunView], Section | None]]

RUN_SECTIONS: Sections = [
    answer_section,
    feeders_section,
    clients_section,
    week_section,
    summed_load_section,
    convergence_section,
    own_numbers_section,
    cold_start_section,
    traffic_section,
    privacy_section,
    attendance_section,
    clusters_section,
    settings_section,
]
# These need no test errors of single clients, which a masked pilot and a run for use do not have.
FLEET_SECTIONS: Sections = [
    feeders_section,
    convergence_section,
    own_numbers_section,
    traffic_section,
    privacy_section,
    attendance_section,
    settings_section,
]


def sections_for(run: RunView) -> Sections:
    if run.summary.has_client_scores:
        return RUN_SECTIONS
    return [fleet_answer_section if run.summary.has_test else for_use_section, *FLEET_SECTIONS]
