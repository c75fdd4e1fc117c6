from django.db import models


class Customer(models.Model):
    email = models.EmailField(unique=True)
    joined_at = models.DateTimeField(auto_now_add=True)


class Product(models.Model):
    sku = models.SlugField(primary_key=True)
    name = models.CharField(max_length=200)
    cents = models.PositiveIntegerField()
