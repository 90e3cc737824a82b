# Written by `handloom deploy` (9be2bafb321c), which does not overwrite your edits.
set -e
cd "$(dirname "$0")/../.."
docker build -f deploy/Dockerfile --build-arg EXTRAS=a2a,http,mcp -t localhost/demo-a2a-http-mcp:dev .
docker build -f deploy/Dockerfile --build-arg EXTRAS= -t localhost/demo-core:dev .
docker build -f deploy/Dockerfile --build-arg EXTRAS=openai -t localhost/demo-openai:dev .
docker build -f deploy/Dockerfile --build-arg EXTRAS=gemini -t localhost/demo-gemini:dev .
docker build -f deploy/Dockerfile --build-arg EXTRAS=anthropic -t localhost/demo-anthropic:dev .
