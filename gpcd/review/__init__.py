"""What to ask an expert, and what the answers show. All of it serves graphs and nodes alike."""

from gpcd.review.audit import (
    audit_accuracy as audit_accuracy,
    audit_sample as audit_sample,
    audited as audited,
)
from gpcd.review.files import (
    resolution_summary as resolution_summary,
    review_summary as review_summary,
    write_review as write_review,
)
from gpcd.review.issues import label_issues as label_issues
from gpcd.review.order import review_order as review_order
from gpcd.review.round import Round as Round
