"""Teams behind `useChat` of the Vercel AI SDK, in its UI message stream."""
