from experiments.models import Experiment

lock_experiment = Experiment.objects.lock
refresh_staleness = Experiment.refresh_staleness
