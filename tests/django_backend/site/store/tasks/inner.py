from django.tasks import task


@task
def in_a_submodule():
    return "submodule"


@task(backend="immediate")
def of_another_backend():
    return "another"
