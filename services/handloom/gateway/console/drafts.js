// What was typed and not sent. It lasts as long as the tab, through reloads and new sign-ins.

const [PREFIX, OWNER] = ["handloom.draft ", "handloom.drafter"];

export const drafts = {
  get: (key) => JSON.parse(sessionStorage.getItem(PREFIX + key)),
  forget: (key) => sessionStorage.removeItem(PREFIX + key),
  set(key, value) {
    try {
      sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      // It is too large to keep, and an older version must not come back in its place.
      drafts.forget(key);
    }
  },
  /** One person never finds another's drafts. */
  belongTo(name) {
    if (sessionStorage.getItem(OWNER) !== name)
      for (const key of Object.keys(sessionStorage))
        if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
    sessionStorage.setItem(OWNER, name);
  },
};

/** Keeps a field's text under `key`, until `field.discard()`. */
export function drafted(field, key) {
  field.value = drafts.get(key) ?? field.value;
  field.addEventListener("input", () => drafts.set(key, field.value));
  field.discard = () => {
    field.value = "";
    drafts.forget(key);
  };
  return field;
}
