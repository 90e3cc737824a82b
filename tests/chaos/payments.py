"""The app that pays refunds. The desk knows its team only by name."""

import refund_desk as desk

team = desk.payments
