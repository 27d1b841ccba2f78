"""The localization method of Kurmi et al. (doi:10.1007/s11760-019-01584-4), a module a stage."""
