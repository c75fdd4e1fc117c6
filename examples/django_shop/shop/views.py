import csv
import io
from itertools import batched

from django.core.exceptions import ValidationError
from django.db import transaction
from django.forms import modelform_factory
from django.http import Http404, HttpResponseBadRequest, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.tasks import TaskResultStatus
from django.tasks.exceptions import TaskResultDoesNotExist, TaskResultMismatch
from django.views.decorators.http import require_POST

from onward.integrations.django import bind, get_app
from shop import tasks
from shop.models import Customer, Product

SignupForm = modelform_factory(Customer, fields=["email"])
ROWS_A_JOB = 100


def home(request):
    context = {"customers": Customer.objects.all(), "imports": get_app().batches.list(limit=10)}
    return render(request, "shop/home.html", context)


@require_POST
@transaction.atomic
def sign_up(request):
    form = SignupForm(request.POST)
    if not form.is_valid():
        return HttpResponseBadRequest(form.errors.as_text(), content_type="text/plain")
    tasks.welcome.enqueue(form.save().id)
    return redirect("home")


@require_POST
def start_import(request):
    try:
        rows = list(csv.DictReader(io.StringIO(request.POST.get("csv", ""))))
        for row in rows:
            Product(**row).clean_fields()
    except (csv.Error, TypeError, ValidationError) as error:
        return HttpResponseBadRequest(str(error), content_type="text/plain")
    with get_app().batch(
        on_success=bind(tasks.tell_owner, "The import is done"),
        on_failure=bind(tasks.tell_owner, "The import has failed"),
    ) as batch:
        batch.add(bind(tasks.import_products, chunk) for chunk in batched(rows, ROWS_A_JOB))
    return redirect("home")


@require_POST
def start_export(request, customer_id):
    result = tasks.export_customer.enqueue(get_object_or_404(Customer, id=customer_id).id)
    return redirect("export", result.id)


def export(request, result_id):
    try:
        result = tasks.export_customer.get_result(result_id)
    except (TaskResultDoesNotExist, TaskResultMismatch):
        raise Http404 from None
    data = result.return_value if result.status == TaskResultStatus.SUCCESSFUL else None
    return JsonResponse({"status": result.status, "data": data})
