from django.tasks import task


@task
def listed_in_imports():
    return "imports"
