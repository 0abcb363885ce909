"""Why a case stands as it does: its clock in words, and what raises its risk."""
