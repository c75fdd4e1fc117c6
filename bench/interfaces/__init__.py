"""Every operation through every interface, beside bare SQL."""
