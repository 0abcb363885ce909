"""Gets events onto the topic with no code: from exports (`sync`) and by HTTP (`receive`)."""
