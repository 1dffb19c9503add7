from ironic_lite.db.tables.inspection_rules import inspection_rules
from ironic_lite.objects.base import Record


class InspectionRule(Record, table=inspection_rules, noun="inspection rule"):
    VERSION = "1.0"
