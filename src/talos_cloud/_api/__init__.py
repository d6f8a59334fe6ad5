"""The routes that programs call about an account."""
