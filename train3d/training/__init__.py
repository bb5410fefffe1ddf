"""Training a network, for a study or for `gazerig train`."""
