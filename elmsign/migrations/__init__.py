"""What earlier releases stored, turned into what this one reads. Nothing else knows them."""
