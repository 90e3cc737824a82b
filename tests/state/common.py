from handloom.core.shared_state import changed, value_of
from handloom_contracts.facts import Update


class Stored:
    """One team's state, changed as the core changes it, with each update passed through JSON."""

    def __init__(self, state_type):
        self.type, self.updates = state_type, {}
        self.write()

    @property
    def values(self):
        return {name: value_of(name, each) for name, each in self.updates.items()}

    def write(self, *parallel):
        writes = [self._reparsed(self.type.update(each, self.updates)) for each in parallel]
        for write in () if self.type.checked else writes:
            self.updates = changed(self.updates, write, write.fields.keys() - self.type.reducers)
        merged = self._reparsed(self.type.merge(self.values, writes))
        self.updates = changed(self.updates, merged, merged.fields)
        return self.type.build(self.values)

    def _reparsed(self, update):
        return Update.model_validate_json(update.model_dump_json())
