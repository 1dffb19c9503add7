// Who is signed in, and what policy allows them.

/** @type {Caller} */
export let caller;

/** @param {Caller} signedIn */
export function setCaller(signedIn) {
  caller = signedIn;
}

/**
 * Whether a policy rule allows the caller something on this record. Without a record: on any that they own or lease.
 * @param {string} rule @param {{owner?: string | null, lessee?: string | null}} [record]
 */
export function may(rule, record = { owner: caller.project, lessee: caller.project }) {
  const { always, as_owner: asOwner, as_lessee: asLessee } = caller.may;
  return always.includes(rule)
    || (record.owner === caller.project && asOwner.includes(rule))
    || (record.lessee === caller.project && asLessee.includes(rule));
}
