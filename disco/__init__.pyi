from .audit.audit import Audit as Audit, AuditGroup as AuditGroup
from .experiment.running import run_experiment as run_experiment
from .frames import extract_frames as extract_frames
from .models import open_model as open_model
from .models.settings import ModelSettings as ModelSettings, read_models as read_models
from .probes.settings import Probes as Probes
from .report import write_comparison as write_comparison, write_report as write_report
from .runs.checking import check_run as check_run
from .runs.run import Run as Run, Runs as Runs
from .scoring import score as score
from .scoring.answers import read_answers as read_answers
from .works import Work as Work, read_works as read_works
from .works.movietection import import_movietection as import_movietection
