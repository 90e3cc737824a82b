// What both conversations share. See clients_suite.py for the other side of each.
import { createRequire } from "node:module";

export const { packages, url, token, staffToken } = JSON.parse(process.argv[2]);
export const headers = { Authorization: `Bearer ${token}` };
export const load = createRequire(`${packages}/`);

/** Approves the thread's open request as staff, and waits for its run to end. */
export async function approveAsStaff(threadId) {
  const read = async (path, options) => (await fetch(`${url}/v1${path}`, options)).json();
  const staff = { headers: { Authorization: `Bearer ${staffToken}` } };
  const thread = `/threads/${(await read(`/threads/${threadId}`, { headers })).thread_id}`;
  const [request] = (await read(thread, staff)).requests;
  await read(`${thread}/requests/${request.id}/approve`, { ...staff, method: "POST" });
  await read(`${thread}/runs/${request.run_id}`, staff);
}
