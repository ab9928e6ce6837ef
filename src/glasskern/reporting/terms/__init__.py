"""Pictures of terms. A view holds what one shows, and a panel or a heat map draws it."""
